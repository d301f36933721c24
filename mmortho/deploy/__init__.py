"""Using a trained model: predicting, explaining, measuring and exporting."""
