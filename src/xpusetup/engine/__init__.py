"""The one way to change an environment: a desired state, `resolve`, `make_plan`, `apply`, `verify`."""
