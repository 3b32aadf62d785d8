"""Speech recognisers and speaker embedders, with one module or package per model family."""
