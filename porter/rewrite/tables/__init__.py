"""What maps to what. Data only."""
