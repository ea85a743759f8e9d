from shearpin.cli.main import main

main()
