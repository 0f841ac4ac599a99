//! Protobuf as usual, except that a confirm may not carry fields that this version doesn't know.
//!
//! Protobuf drops unknown fields. In a confirm, such a field could narrow or alter what the person
//! meant to approve, and dropping it would approve something else.

use std::marker::PhantomData;
use std::sync::LazyLock;

use countersign_types::Code;
use prost::bytes::{Buf, Bytes};
use prost::{Message, Name};
use prost_reflect::{DescriptorPool, DynamicMessage};
use tonic::Status;
use tonic::codec::{BufferSettings, DecodeBuf, Decoder};
use tonic_prost::ProstEncoder;

use crate::{DESCRIPTORS, to_status, v1};

pub struct Codec<Out, In>(PhantomData<(Out, In)>);

impl<Out, In> Default for Codec<Out, In> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Out: Message + 'static, In: Name + Default + 'static> tonic::codec::Codec for Codec<Out, In> {
    type Encode = Out;
    type Decode = In;
    type Encoder = ProstEncoder<Out>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::new(BufferSettings::default())
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<Out, In: Name + Default> Decoder for Codec<Out, In> {
    type Item = In;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<In>, Status> {
        let bytes = buffer.copy_to_bytes(buffer.remaining());
        let is_confirm = [v1::ConfirmRequest::NAME, v1::ConfirmBatchRequest::NAME].contains(&In::NAME);
        if is_confirm && let Some(number) = unknown_field(&In::full_name(), bytes.clone()) {
            let problem = format_args!("a confirm has no field {number}; to change the input, revise the action");
            return Err(to_status(Code::InvalidRequest.error(problem)));
        }
        let malformed = |error| to_status(Code::InvalidRequest.error(error));
        In::decode(bytes).map(Some).map_err(malformed)
    }
}

fn unknown_field(message_name: &str, bytes: Bytes) -> Option<u32> {
    static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| DescriptorPool::decode(DESCRIPTORS).unwrap_or_default());
    let message = DynamicMessage::decode(POOL.get_message_by_name(message_name)?, bytes).ok()?;
    message.unknown_fields().next().map(|field| field.number())
}
