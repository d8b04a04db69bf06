"""Refining a pose by the residuals of shape, texture and outline, and its covariance."""
