from fedfit.cli import main

main()
