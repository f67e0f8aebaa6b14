"""`pacbayes show`."""

from argparse import Namespace

from pacbayes._certify.certificate import Certificate
from pacbayes._certify.threshold import CertifiedThreshold
from pacbayes._cli import files, inference, results
from pacbayes._cli.console import UsageError


def run(arguments: Namespace) -> None:
    files.check_outputs(arguments)
    saved = files.open_saved(arguments.model)
    is_robust = inference.is_robust(arguments)
    if is_robust != bool(arguments.files):
        raise UsageError(
            "--sandwich and --groups go with --rows, the files that the model was fitted to"
        )
    if isinstance(saved, Certificate | CertifiedThreshold) and not (
        is_robust or arguments.contrast
    ):
        results.publish(saved._description(), saved, arguments)
    else:
        model = files.as_model(saved, arguments.model, needs_target=is_robust)
        results.deliver(model, arguments, asked=inference.estimates(model, arguments))
