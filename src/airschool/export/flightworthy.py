"""What a policy must be, and must show, before it is written into any firmware."""

from airschool.compiling import compiler
from airschool.core.errors import InputError
from airschool.export.job import Export, Job
from airschool.export.step import Step
from airschool.rollout import evaluation
from airschool.tasks.drone_task import DroneTask

INPUTS = ["position", "quaternion", "velocity", "body_rate", "target", "target_velocity", "target_heading"]
QUADROTOR_X = [[1, -1, -1, 1], [-1, -1, 1, 1], [-1, 1, -1, 1]]  # the signs of x, y and the yaw torque
LEAST_SUCCESS, EPISODES = 0.8, 500


def onboard_task(step: Step, firmware: str) -> DroneTask:
    """Refuses a policy that cannot be wired to a state, a setpoint and some motors."""
    task = step.task
    if not isinstance(task, DroneTask) or [name for name in step.inputs if name != "velocity_only"] != INPUTS:
        raise InputError(
            f"This policy needs inputs that {firmware} does not have: that gives a state and a setpoint. "
            "Export it with --format c, or train a task such as autopilot."
        )
    if task.drone.control == "offboard":
        raise InputError(
            "An offboard policy runs on another computer, and sends its thrust and rates by radio. Export it "
            "with --format c or onnx, as examples/offboard.py needs. For firmware, train with "
            "task.control=motors or rates."
        )
    return task


def require_success(rate: float) -> None:
    if rate < LEAST_SUCCESS:
        raise InputError(
            f"The policy succeeds in only {rate:.1%} of simulated episodes, and firmware is written for "
            f"{LEAST_SUCCESS:.0%} or more. Train it for longer, or export it with --format c."
        )


def success_rate(job: Job, made: Export) -> float:
    """Of the C, or of the policy itself on a machine with no C compiler."""
    if made.scores:
        return float(made.scores["export"]["success_rate"])
    task, computer = job.step.task, job.step.interface.computer
    episodes = compiler.jit(evaluation.begin, "none")(task, evaluation.seeds(0, EPISODES))
    return float(compiler.jit(evaluation.fly, "less")(task, computer, episodes).success.mean())
