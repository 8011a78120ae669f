site_name: panelgrove
site_description: Which characteristics predict returns, in which regimes and for which firms
# Pages are plain files, so the built site also opens without a server.
use_directory_urls: false
exclude_docs: |
  /*.py
  __pycache__/
hooks: [docs/site_hooks.py]

theme:
  name: material
  # The site asks no other host for anything.
  font: false
  palette: {primary: blue grey, accent: indigo}
  icon: {logo: material/forest}
  features: [content.code.copy, navigation.footer, navigation.tabs]
extra: {generator: false}
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Guide:
      - index.md
      - guide/first-study.md
      - guide/prices.md
      - guide/data.md
      - guide/joining.md
      - guide/report.md
      - guide/features.md
      - guide/regimes.md
      - guide/models.md
      - guide/trees.md
      - guide/fund.md
      - guide/trials.md
      - guide/audit.md
      - guide/live.md
      - guide/running.md
      - guide/library.md
      - guide/extending.md
      - glossary.md
  - Examples:
      - examples/feature_triage.md
      - examples/daily_prices.md
      - examples/fund_backtest.md
      - examples/panel_trees.md
      - examples/market_regimes.md
  - Reference:
      - reference/settings.md
      - reference/tables.md
      - reference/dagster.md
      - reference/results.md
      - reference/inputs.md
      - reference/prices.md
      - reference/statistics.md
      - reference/regimes.md
      - reference/models.md
      - reference/trees.md
      - reference/trading.md
      - reference/audit.md
      - reference/live.md
      - reference/report.md
  - API:
      - reference/api/core.md
      - reference/api/evaluation.md
      - reference/api/regimes.md
      - reference/api/models.md
      - reference/api/trees.md
      - reference/api/portfolio.md
      - reference/api/inputs.md
      - reference/api/report.md
      - reference/api/assets.md
  - Evidence:
      - reference/earnings.md
      - reference/error-rates.md
      - benchmarks.md
  - architecture.md
