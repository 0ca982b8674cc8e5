"""The Faust app: the recommender agent, the evaluator agent and their checkpoints."""
