import type { Cipher } from '../../core/cipher.ts';

export type Payload = { metadata?: Record<string, Uint8Array> | null; data?: Uint8Array | null };

const ENCRYPTED = 'binary/encrypted';
/** Holds the encoding of the data inside. */
const INNER = 'keelson-encoding';
const PLACE = 'Temporal payload';

/** Temporal's `PayloadCodec`, over a cipher. With no key it changes nothing, and still names a key that is missing. */
export class Codec {
  readonly cipher: Cipher;

  constructor(cipher: Cipher) {
    this.cipher = cipher;
  }

  async encode(payloads: Payload[]): Promise<Payload[]> {
    return payloads.map((payload) => this.encrypt(payload));
  }

  async decode(payloads: Payload[]): Promise<Payload[]> {
    return payloads.map((payload) => this.decrypt(payload));
  }

  encrypt(payload: Payload): Payload {
    const { metadata, data } = payload;
    if (this.cipher.ids.length === 0 || !metadata?.encoding || !data?.length) return payload;
    return {
      metadata: { ...metadata, encoding: Buffer.from(ENCRYPTED), [INNER]: metadata.encoding },
      data: this.cipher.encryptBytes(data, PLACE),
    };
  }

  decrypt(payload: Payload): Payload {
    const { [INNER]: encoding, ...metadata } = payload.metadata ?? {};
    if (!encoding || !payload.data) return payload;
    return { metadata: { ...metadata, encoding }, data: this.cipher.decryptBytes(payload.data, PLACE) };
  }
}
