"""The `sheaf` command with other weights and a model cache: `python -m benchmarks.recall.program FILE serve …`."""

import sys
from pathlib import Path

from sheaf.ranking import model

if __name__ == "__main__":
    # Before the modules that import the model by name are themselves imported.
    model.MODEL = model.RankingModel.load(Path(sys.argv.pop(1)))

    from benchmarks import model_cache
    from sheaf_app.cli.main import main

    model_cache.install()
    main()
