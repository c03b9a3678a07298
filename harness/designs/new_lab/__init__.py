"""What `harness init` does: from a user's build to a lab that runs it."""
