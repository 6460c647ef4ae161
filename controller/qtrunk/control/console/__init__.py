"""The console: one page, in static/, that uses the REST face like any other client."""
