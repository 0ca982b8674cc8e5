"""Find out which news recommender works."""
