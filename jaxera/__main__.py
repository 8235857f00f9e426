from jaxera.cli.main import main

main()
