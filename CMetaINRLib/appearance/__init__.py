"""The prior as the scan would show it: its place, and all that differs but is not motion."""
