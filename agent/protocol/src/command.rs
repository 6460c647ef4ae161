//! What an operator may ask of an end.

use crate::end::{Halt, Step};
use crate::endpoint::Role;
use crate::host::{Host, Stored};
use crate::limits::WAITING_CALLS;
use crate::{Endpoint, Failure, FailureKind, Link, Message};

/// The API describes each. All but the first carry the link's ID.
#[derive(Clone, Debug)]
pub enum Command {
    Apply(Link),
    Delete(String),
    Rotate(String),
    Zeroize(String),
    Resume(String),
}

impl<H: Host> Endpoint<H> {
    /// The ticket comes back exactly once, through [`Host::answer`].
    pub fn command(&mut self, command: Command, ticket: H::Ticket) {
        let admitted = self.admit(&command);
        let result = match (admitted, command, &mut self.role) {
            (Err(failure), ..) => Err(failure),
            (_, Command::Apply(link), Role::Leader(leader)) => {
                return leader.apply(&mut self.end, link, ticket);
            }
            (_, Command::Rotate(_), Role::Leader(leader)) => return leader.rotate(ticket),
            (_, Command::Apply(_) | Command::Rotate(_), Role::Follower(_)) => {
                let reason = format!("{} leads this line: ask it", self.end.options.peer);
                Err(Failure::new(FailureKind::NotLeader, reason))
            }
            (_, Command::Delete(id), _) => self.delete(&id),
            (_, Command::Zeroize(_), _) => self.zeroize(),
            (_, Command::Resume(_), _) => match (self.resume(), &mut self.role) {
                (Err(failure), _) => Err(failure),
                (_, Role::Leader(leader)) => return leader.answer_when_settled(ticket),
                (_, Role::Follower(follower)) => return follower.settling.push(ticket),
            },
        };
        self.end.host.answer(ticket, result);
    }

    fn admit(&self, command: &Command) -> Result<(), Failure> {
        match command {
            Command::Apply(link) => link.check()?,
            Command::Rotate(id) | Command::Zeroize(id) | Command::Resume(id) => {
                if !self.carries(id) {
                    return Err(Failure::new(FailureKind::NotFound, format!("no link {id}")));
                }
            }
            Command::Delete(_) => {}
        }
        let waiting = match &self.role {
            Role::Leader(leader) => leader.waiting_calls(),
            Role::Follower(follower) => follower.settling.len(),
        };
        let immediate = matches!(command, Command::Delete(_) | Command::Zeroize(_));
        if waiting >= WAITING_CALLS && !immediate {
            let reason = format!("{WAITING_CALLS} calls already wait for this link");
            return Err(Failure::new(FailureKind::Conflict, reason));
        }
        Ok(())
    }

    fn carries(&self, id: &str) -> bool {
        let link = self.end.stored.link.as_ref();
        link.is_some_and(|link| link.id == id)
    }

    fn delete(&mut self, id: &str) -> Result<(), Failure> {
        let pending = matches!(&self.role, Role::Leader(leader) if leader.creates(id));
        if !self.carries(id) && !pending {
            return Ok(());
        }
        let reason = format!("link {id} was deleted at {}", self.end.options.name);
        let was_zeroized = self.end.stored.zeroized;
        self.end.store(Stored::default())?;
        self.end.ready = None;
        match &mut self.role {
            Role::Leader(leader) => {
                leader.delete(&mut self.end, &Failure::new(FailureKind::NotFound, reason));
                if was_zeroized {
                    self.end.send(Message::Zeroized(false));
                }
            }
            Role::Follower(_) => self.close(reason),
        }
        let wiped = self.end.wipe();
        self.conclude(wiped)
    }

    fn zeroize(&mut self) -> Result<(), Failure> {
        self.end.stored.zeroized = true;
        self.end.send(Message::Zeroized(true));
        let wiped = self.erase_keys();
        let stored = self.end.store(self.end.stored.clone());
        self.conclude(wiped).and(stored)
    }

    fn resume(&mut self) -> Result<(), Failure> {
        if self.end.stored.zeroized {
            let link = self.end.stored.link.clone();
            let zeroized = false;
            self.end.store(Stored { link, zeroized })?;
            self.end.send(Message::Zeroized(false));
        }
        Ok(())
    }

    fn conclude(&mut self, wiped: Step) -> Result<(), Failure> {
        let result = match &wiped {
            Err(Halt::Engine(error)) => {
                let reason = format!("{error}; its keys will be erased when it answers");
                Err(Failure::new(FailureKind::Engine, reason))
            }
            _ => Ok(()),
        };
        self.handle(wiped);
        result
    }
}
