//! The simulated board. The RTL does all the work; this program is its clocks, MACs and PCIe.

mod board;
mod serve;
mod sim;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about)]
struct Arguments {
    /// The folder that holds shell.so and library/ [default: the checkout's build/]
    #[arg(long, global = true, value_name = "DIR")]
    build: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run one board for an agent
    Serve(serve::Options),
    /// Pass traffic through two simulated boards, and report in simulated time
    #[command(override_usage = "qtrunk sim [OPTIONS] [CAPTURE]")]
    Sim(sim::Options),
}

fn run(arguments: Arguments) -> anyhow::Result<()> {
    let build = match arguments.build {
        Some(folder) => folder,
        None => {
            let program = std::env::current_exe()?;
            let checkout = program.ancestors().nth(3).unwrap_or(&program);
            checkout.join("build")
        }
    };
    match arguments.command {
        Command::Serve(options) => serve::run(&options, &build),
        Command::Sim(options) => sim::run(&options, &build),
    }
}

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.to_string().starts_with("error") => {
            let text = error.to_string();
            let cause = text.split("\n\n").next().unwrap_or_default();
            eprintln!("{}", cause.split_whitespace().collect::<Vec<_>>().join(" "));
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    match run(arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
