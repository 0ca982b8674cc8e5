"""What both ends of a run agree on: topics, frames, client settings and the embedded broker."""
