"""Certificates. `engine.certify` is the one function that splits rows and fits on them.

losses, learner, linear_learner, logistic_learner   what is bounded, and what is fitted
engine, study, passes                                which rows learn and which are counted
methods, pac_bayes, search                           the methods of docs/proofs/certificates.md
predictor, certificate                               what comes out
monitor                                              the same for a stream, with an alarm
sign_off, threshold                                  the same for a finished model's predictions
coding, scoring, tallies                             its labels, its losses, and their bounds
"""
