from fedfit_client.cli import main

main()
