"""What puts events on Kafka: windows, pacing and the HTTP gateway."""
