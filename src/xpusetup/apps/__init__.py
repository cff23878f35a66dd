"""Applications, their add-ons and their checkouts, and which environment a command is for."""
