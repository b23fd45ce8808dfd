"""The config file: a module for each section, and `study` for the whole."""
