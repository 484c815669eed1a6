from endoscore.cli import main

main()
