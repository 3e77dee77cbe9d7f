//! Opens one workspace's database.

use std::fs::DirBuilder;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jev_native::Home;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use super::remask::SEALS;
use crate::{Error, Result, Workspace};

const SCHEMA: &str = include_str!("schema.sql");
const VERSION: i64 = 1;
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Where there is no database, none is made, and the memory is empty.
    Existing,
    Create,
}

pub struct Memory {
    pub(crate) connection: Connection,
    pub(crate) workspace: Workspace,
    pub(crate) file: PathBuf,
    pub(crate) home: Home,
}

impl Memory {
    pub fn open(home: &Path, workspace: &Workspace, access: Access) -> Result<Memory> {
        let file = workspace.database(home);
        let connection = match file.symlink_metadata() {
            Ok(found) if found.is_symlink() => {
                return Err(Error::file(&file, "it is a symbolic link; put the database itself there"));
            }
            Ok(_) => connect(&file)?,
            Err(_) if access == Access::Create => create(&file, workspace).and_then(|()| connect(&file))?,
            Err(_) => {
                let empty = Connection::open_in_memory()?;
                empty.execute_batch(SCHEMA)?;
                empty
            }
        };
        let memory = Memory { connection, workspace: workspace.clone(), file, home: Home::new(home) };
        memory.remask()?;
        Ok(memory)
    }

    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// Runs `change` as one transaction, or as part of the one that is open.
    pub fn write<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        // Taking the lock late would fail at once, without waiting, if another writer came between.
        self.transact(TransactionBehavior::Immediate, change)
    }

    /// Runs `look` on one state of the database, whatever others write meanwhile.
    pub(crate) fn read<T>(&self, look: impl FnOnce() -> Result<T>) -> Result<T> {
        self.transact(TransactionBehavior::Deferred, look)
    }

    fn transact<T>(&self, behavior: TransactionBehavior, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.connection.is_autocommit() {
            return work();
        }
        let transaction = Transaction::new_unchecked(&self.connection, behavior)?;
        let result = work()?;
        transaction.commit()?;
        Ok(result)
    }

    pub(crate) fn execute(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(parameters)?)
    }

    pub(crate) fn rows<T>(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<Vec<T>>
    where
        T: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>,
    {
        rows(&self.connection, sql, parameters)
    }

    /// The one column of each row.
    pub(crate) fn column<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
    ) -> Result<Vec<T>> {
        Ok(self.rows::<(T,)>(sql, parameters)?.into_iter().map(|(value,)| value).collect())
    }
}

/// Each row as a tuple.
pub(crate) fn rows<T>(connection: &Connection, sql: &str, parameters: impl rusqlite::Params) -> Result<Vec<T>>
where
    T: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>,
{
    let mut statement = connection.prepare_cached(sql)?;
    Ok(statement.query_map(parameters, |row| T::try_from(row))?.collect::<rusqlite::Result<_>>()?)
}

pub(super) fn connect(file: &Path) -> Result<Connection> {
    let open = || {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(file, flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(32);
        connection.execute_batch(
            "PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON",
        )?;
        let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        Ok::<_, rusqlite::Error>((connection, version))
    };
    let damaged = || Error::file(file, "it is damaged; move it away to start an empty memory");
    match open() {
        Ok((connection, VERSION)) => Ok(connection),
        Ok((_, version)) if version > VERSION => {
            Err(Error::file(file, format!("it has version {version}; upgrade jev-wasm to read it")))
        }
        Ok(_) => Err(damaged()),
        Err(error) => Err(match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => damaged(),
            _ => Error::file(file, error),
        }),
    }
}

/// Makes a folder that only its owner can enter.
pub(crate) fn private_folder(folder: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(|error| Error::file(folder, error.kind()))
}

/// The file appears whole or not at all, so that writers who start together need no agreement.
fn create(file: &Path, workspace: &Workspace) -> Result<()> {
    let folder = file.parent().expect("a database is in a folder");
    private_folder(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder).map_err(|error| Error::file(folder, error.kind()))?;
    let draft = draft.into_temp_path();
    let connection = Connection::open(&draft)?;
    connection.execute_batch(&format!("PRAGMA journal_mode = OFF; BEGIN; {SCHEMA} {SEALS}"))?;
    connection.execute("INSERT INTO about VALUES (?)", [workspace.name()])?;
    connection.execute_batch("COMMIT; PRAGMA journal_mode = WAL")?;
    connection.close().map_err(|(_, error)| error)?;
    match draft.persist_noclobber(file) {
        Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => {
            Err(Error::file(file, failed.error.kind()))
        }
        _ => Ok(()),
    }
}
