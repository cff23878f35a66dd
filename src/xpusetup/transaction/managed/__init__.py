"""The files that xpusetup itself keeps in an environment: the guard, the hook and links."""
