"""One module for each family of event files. Each imports its library only when it is used."""

from wf_keras.events.formats import aedat, event_stream, hdf5, nmnist, npy, prophesee, text

OPENERS = {
    ".aedat": aedat.open_aedat,
    ".aedat2": aedat.open_aedat,
    ".aedat4": aedat.open_aedat,
    ".bin": nmnist.open_bin,
    ".csv": text.open_text,
    ".dat": prophesee.open_dat,
    ".es": event_stream.open_es,
    ".h5": hdf5.open_hdf5,
    ".hdf5": hdf5.open_hdf5,
    ".npy": npy.open_npy,
    ".npz": npy.open_npz,
    ".raw": prophesee.open_raw,
    ".tsv": text.open_text,
    ".txt": text.open_text,
}
