fn main() -> std::process::ExitCode {
    jev_wasm::main(std::env::args_os()).into()
}
