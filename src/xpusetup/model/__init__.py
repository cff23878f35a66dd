"""The frozen types and the words that several subjects share."""
