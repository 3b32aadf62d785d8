"""XTTS fine-tuning, synthesis and evaluation."""
