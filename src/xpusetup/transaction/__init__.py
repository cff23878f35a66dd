"""Stage, journal, swap and undo: how an environment changes without losing anything."""
