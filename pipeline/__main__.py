from panelgrove.cli import main

main()
