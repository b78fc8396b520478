"""A policy as C99: a header, its source and a self-test."""

from airschool.export import budget, c_source, compiled, verifying
from airschool.export.job import Export, Job


def export(job: Job) -> Export:
    source = c_source.source(job.step, job.about, job.int8)
    files = {name: text.encode() for name, text in source.files.items()}
    lines = tuple(budget.budget(source, job.step.fresh.nbytes))
    if not (command := compiled.host_compiler()):
        return Export(
            files, "No C compiler was found, so it was not run. Install one, or name it in CC.", lines
        )
    scores = verifying.flown(job, compiled.CompiledC(job.step, compiled.load(command, source.files)))
    return Export(
        files, "It was compiled, passed its self-test, and flew as well as the policy.", lines, scores
    )
