"""The sequence of a measurement."""

from harness.board.agent_link import IntruderError
from harness.board.flashed import FlashedDesign
from harness.config.limits import Waiver
from harness.diagnose.agreement import Bench
from harness.errors import HarnessError
from harness.judge.metrics import metric_waivers
from harness.judge.sampling import limits_in_force
from harness.judge.verdict import Verdict
from harness.measure.agreement import Agreement
from harness.measure.gallery import write_gallery
from harness.measure.meters import meters_of
from harness.measure.phases import run_phases
from harness.measure.progress import Progress
from harness.measure.readings import Asked, Observed, work_out
from harness.measure.tables import write_tables
from harness.record.result import Settings
from harness.record.run import Update
from harness.record.target import Target
from harness.session.board_session import BoardSession
from harness.session.diagnosis import diagnose
from harness.session.golden import Golden
from harness.session.measurement import Measurement
from harness.session.procedure import USUAL, FrozeError, Procedure
from harness.session.recorder import Destination, describe_dataset


def measure(
    session: BoardSession,
    golden: Golden,
    settings: Settings,
    seconds: float,
    destination: Destination,
    target: Target,
    procedure: Procedure = USUAL,
) -> Measurement:
    """From a prepared design to a judged and explained measurement, which its run then reports."""
    # Prepare. The golden answers are still being computed, and the board need not wait for them.
    sample = golden.sample(procedure.most_images)
    lab, dataset, folder = session.lab, sample.dataset, destination.folder
    agreement = Agreement(golden.design, dataset, sample.answers)
    destination.add(
        Update(
            dataset=describe_dataset(golden.dataset),
            boards={session.name: session.identity},
            designs={golden.design.name: golden.design.build_record()},
            settings={target.name: settings},
        )
    )

    # Lease, flash and measure. After trouble with the rig all three start anew, so that no window
    # spans a fault, and the wrong answers from before it stay counted.
    def observe() -> Observed:
        _require_few_freezes(session, target, procedure)
        flashed = session.flashed(golden, settings)
        idle = procedure.idle if procedure.idle and procedure.idle.flashed is flashed else None
        meters = meters_of(lab.config, flashed.board, session.lease.simulated_instruments)
        with agreement.undone_by(IntruderError):
            phases = run_phases(
                flashed,
                sample.pixels,
                seconds,
                agreement,
                meters,
                session.show,
                settings.batch,
                measures_idle=procedure.measures_power and not idle,
            )
        if not golden.answers.done():
            session.show(Progress("waiting for the golden model"))
        own_seconds = None if seconds == destination.record.seconds else seconds
        asked = Asked(target.variant, settings, own_seconds, session.retries_of(golden.design.name))
        return work_out(flashed, dataset, sample.pixels, phases, agreement, meters, asked, idle)

    observed = session.attempt(target, observe)

    # Store and judge. Whatever happens after this, the run has the readings and their verdicts.
    limits = lab.config.limits(session.name, golden.design.name)
    in_force = limits_in_force(
        limits, dataset, observed.classes, is_handpicked=bool(lab.only_images)
    )
    in_force |= metric_waivers(limits, dataset)
    if not observed.result.classifies:
        in_force["min_accuracy"] = Waiver(f"{golden.design.name} does not classify")
    measurement = Measurement(observed, {**in_force, **procedure.limits}, lab, destination)
    write_tables(folder, observed, dataset, sample.answers.result())
    write_gallery(folder, observed, dataset)
    if not procedure.diagnoses:
        return measurement

    # Diagnose, with experiments on the board unless it is to be left as it failed.
    def reflashed() -> FlashedDesign:
        session.forget_flash()
        return session.flashed(golden, settings)

    bench = None if lab.hold_on_failure else Bench(observed.flashed, reflashed)
    with session.run_in_progress.waiting():
        if observed.mismatching:
            session.show(Progress("looking for the cause"))
        measurement.conclude(**diagnose(measurement, golden, lab, bench))
    measurement.date_mismatches()
    return measurement


def _require_few_freezes(session: BoardSession, target: Target, procedure: Procedure) -> None:
    freezes = [retry for retry in session.retries_of(str(target.design)) if retry.froze]
    if procedure.most_freezes is not None and len(freezes) > procedure.most_freezes:
        raise FrozeError(
            f"{target}: the board froze or rebooted. {freezes[-1].trouble}",
            "Try a lower clock, and read the board's console.log.",
        )


def measure_and_report(
    session: BoardSession,
    golden: Golden,
    settings: Settings,
    seconds: float,
    procedure: Procedure = USUAL,
) -> Measurement:
    """With no suite to ask for them, the harness makes every check itself."""
    run = session.run_in_progress
    wanted = Target(session.name, golden.design.name, str(settings))
    with run.measuring(wanted, seconds) as (destination, target):
        try:
            measurement = measure(
                session, golden, settings, seconds, destination, target, procedure
            )
        except HarnessError as error:
            run.add(Update(tests=[Verdict.of_error(error).as_case("measure", target)]))
            raise
        for check, verdict in measurement.verdicts.items():
            measurement.record(verdict)
            run.add(Update(tests=[verdict.as_case(check, target)]))
    return measurement
