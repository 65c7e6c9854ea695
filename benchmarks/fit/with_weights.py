"""The `sheaf` command with other weights: `python -m benchmarks.fit.with_weights FILE serve …`."""

import sys
from pathlib import Path

from sheaf.ranking import model

if __name__ == "__main__":
    # Before the modules that import the model by name are themselves imported.
    model.MODEL = model.RankingModel.load(Path(sys.argv.pop(1)))

    from sheaf_app.cli.main import main

    main()
