"""Each command's own options. A command's code is imported when it runs, as some of it is heavy."""
