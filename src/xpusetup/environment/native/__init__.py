"""Read native libraries, and follow them as the system's loader would."""
