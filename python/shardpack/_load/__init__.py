"""The Loader, and the modules that only it uses."""
