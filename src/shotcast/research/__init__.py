"""The paper: episodes, geometry, theory, forecasts by shots, pretraining and the experiments."""
