"""An application's add-ons, each together with its packages."""
