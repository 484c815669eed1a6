"""`endoscore engine`."""

import typer

from engines.console import DataFolder, Model, progress_bar, say

app = typer.Typer()
engine = typer.Typer(help="Manage the model that a box runs.", no_args_is_help=True)
app.add_typer(engine, name="engine")


@engine.command()
def build(data: DataFolder, model: Model = None) -> None:
    """Build the TensorRT plan, and check it against the bundle's reference outputs."""
    from engines.bundle import Bundle
    from engines.cuda import open_gpu
    from engines.plans import Plans

    bundle = Bundle.open(model)
    with open_gpu() as gpu, progress_bar() as bar:
        plans = Plans(data, gpu)
        if plans.load(bundle) is None:
            say(f"Building engine {bundle.id} for {gpu.name}. This takes some minutes.")
            task = bar.add_task("Building", total=1)
            plans.build(
                bundle, lambda name, done: bar.update(task, description=name, completed=done)
            )
        say(f"Engine {bundle.id} reproduces its reference outputs: {plans.path(bundle)}")
