from mbtool.cli import main

main(prog_name="mbtool")
