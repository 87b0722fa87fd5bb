"""What each phase trains, on which batches and with which loss."""
