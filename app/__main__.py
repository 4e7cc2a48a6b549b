from proxygap.cli import main
from proxygap.process import configure_runtime, skip_interpreter_teardown


def run_program() -> None:
    configure_runtime()
    with skip_interpreter_teardown():
        main(prog_name="proxygap")


if __name__ == "__main__":
    run_program()
