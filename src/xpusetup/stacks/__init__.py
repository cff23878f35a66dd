"""The matrix, the frameworks, and the choice of a stack."""
