from panelgrove.cli import app

app(prog_name="panelgrove")
