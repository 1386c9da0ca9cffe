"""What a team writes about episodes."""
