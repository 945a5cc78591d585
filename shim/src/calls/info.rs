//! Info objects.

use halyard_runtime::{SharedInfo, environment};

use crate::param::c_bytes;
use crate::prelude::*;

type InfoOut<A> = HandleOut<A, kind::Info>;

fn checked<A: Abi>(key: &str) -> Result<&str> {
    let (len, room) = (c_bytes(key).len(), A::MAX_INFO_KEY as usize);
    ensure!((1..room).contains(&len), InfoKey, "the key has {len} bytes, and must have 1 to {}", room - 1);
    Ok(key)
}

/// `MPI_Info_create`
pub fn info_create<A: Abi>(info: InfoOut<A>) -> Result {
    info.issue_info(Info::default())
}

/// `MPI_Info_create_env`
pub fn info_create_env<A: Abi>(_argc: c_int, _argv: *mut *mut c_char, info: InfoOut<A>) -> Result {
    info.issue_info(environment::launch_info())
}

/// `MPI_Info_dup`
pub fn info_dup<A: Abi>(info: &SharedInfo, duplicate: InfoOut<A>) -> Result {
    duplicate.issue_info(info.lock().clone())
}

/// `MPI_Info_free`
pub fn info_free<A: Abi>(info: InfoOut<A>) -> Result {
    info.free::<SharedInfo>()
}

/// `MPI_Info_set`
pub fn info_set<A: Abi>(info: &SharedInfo, key: String, value: String) -> Result {
    let (len, room) = (c_bytes(&value).len(), A::MAX_INFO_VAL as usize);
    ensure!(len <= room, InfoValue, "the value has {len} bytes, and MPI_MAX_INFO_VAL is {room}");
    info.lock().set(checked::<A>(&key)?, value);
    Ok(())
}

/// `MPI_Info_delete`
pub fn info_delete<A: Abi>(info: &SharedInfo, key: String) -> Result {
    ensure!(info.lock().remove(checked::<A>(&key)?).is_some(), InfoNokey, "there is no key \"{key}\"");
    Ok(())
}

/// Sets `flag` to whether `key` is there, and if so gives its value to `deliver`.
fn look_up<A: Abi>(
    info: &SharedInfo,
    key: &str,
    flag: IntOut,
    deliver: impl FnOnce(&str) -> Result,
) -> Result {
    let info = info.lock();
    let value = info.get(checked::<A>(key)?);
    flag.set(value.is_some())?;
    value.map_or(Ok(()), deliver)
}

/// `MPI_Info_get`
pub fn info_get<A: Abi>(info: &SharedInfo, key: String, len: usize, value: TextOut, flag: IntOut) -> Result {
    look_up::<A>(info, &key, flag, |found| value.set(found, (len as c_int).saturating_add(1)).map(drop))
}

/// `MPI_Info_get_valuelen`
pub fn info_get_valuelen<A: Abi>(info: &SharedInfo, key: String, len: IntOut, flag: IntOut) -> Result {
    look_up::<A>(info, &key, flag, |found| len.set(c_bytes(found).len()))
}

/// `MPI_Info_get_string`
pub fn info_get_string<A: Abi>(
    info: &SharedInfo,
    key: String,
    room: IntOut,
    value: TextOut,
    flag: IntOut,
) -> Result {
    look_up::<A>(info, &key, flag, |found| value.set_and_measure(found, room))
}

/// `MPI_Info_get_nkeys`
pub fn info_get_nkeys<A: Abi>(info: &SharedInfo, count: IntOut) -> Result {
    count.set(info.lock().iter().len())
}

/// `MPI_Info_get_nthkey`
pub fn info_get_nthkey<A: Abi>(info: &SharedInfo, n: usize, key: TextOut) -> Result {
    let info = info.lock();
    let nth = info.key(n).ok_or_else(|| error!(Arg, "n is {n}, and there are {} keys", info.iter().len()))?;
    key.set(nth, A::MAX_INFO_KEY).map(drop)
}
