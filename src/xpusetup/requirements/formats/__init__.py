"""The files, other than a requirements.txt, in which projects say what they need."""
