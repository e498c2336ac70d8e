"""`easygen-rt serve`: a warm engine behind HTTP and a WebSocket. `server.serving` is the Python API."""
