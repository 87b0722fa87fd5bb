"""The HTTP app, the event log and the page."""
