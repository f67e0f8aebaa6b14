"""`pacbayes show`."""

from argparse import Namespace

from pacbayes._certify.certificate import Certificate
from pacbayes._certify.threshold import CertifiedThreshold
from pacbayes._cli import files, results


def run(arguments: Namespace) -> None:
    files.check_outputs(arguments)
    saved = files.open_saved(arguments.model)
    if isinstance(saved, Certificate | CertifiedThreshold):
        results.publish(saved._description(), saved, arguments)
    else:
        results.deliver(files.as_model(saved, arguments.model), arguments)
