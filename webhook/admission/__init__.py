"""Decides which requests are judged, and turns AdmissionReviews into answers."""
