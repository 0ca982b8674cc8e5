"""Starting and stopping the processes of a run on Kafka."""
