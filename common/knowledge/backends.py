"""The two ways to ask a language model: over HTTP, or in this process."""

import base64
import io
import os
from typing import Any
from urllib.parse import urlsplit

from PIL import Image

from common.errors import InputError
from common.knowledge.settings import LLMSettings


class NoAnswerError(Exception):
    """The model replied, but with nothing to keep."""


class UnreachableError(Exception):
    """No reply came, even after retries."""


CUT_OFF = "cut off at max_tokens"


class Endpoint:
    """Any OpenAI-compatible server."""

    def __init__(self, settings: LLMSettings) -> None:
        import openai

        assert settings.url
        # A key meant for OpenAI goes nowhere else unless the user names it.
        is_openai = urlsplit(settings.url)[:2] == ("https", "api.openai.com")
        variable = settings.key_variable or ("OPENAI_API_KEY" if is_openai else None)
        self._key = os.environ.get(variable, "").strip() if variable else None
        if self._key == "":
            raise InputError(
                f"Put the key for {settings.url} in the environment variable {variable}."
            )
        self._settings = settings
        # OpenAI's newer models refuse the old name, and other servers may not know the new one.
        self._limit = {"max_completion_tokens" if is_openai else "max_tokens": settings.max_tokens}
        self._client = openai.OpenAI(
            base_url=settings.url,
            api_key=self._key or "none",
            timeout=settings.timeout,
            max_retries=settings.retries,
        )

    def __call__(self, prompt: str, picture: Image.Image | None) -> str:
        import openai

        content: Any = prompt
        if picture:
            picture.save(jpeg := io.BytesIO(), "JPEG", quality=90)
            address = "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
            content = [
                {"type": "image_url", "image_url": {"url": address}},
                {"type": "text", "text": prompt},
            ]
        try:
            reply = self._client.chat.completions.create(  # type: ignore[call-overload]
                model=self._settings.model,
                messages=[{"role": "user", "content": content}],
                temperature=self._settings.temperature,
                **self._limit,
            )
        except (openai.APIError, ValueError) as error:
            # Servers echo a bad key, so neither the text nor the cause is passed on as it is.
            reason = (str(error).replace(self._key, "[key]") if self._key else str(error))[:300]
            status = getattr(error, "status_code", None)
            if status in (401, 403, 404):
                raise InputError(
                    f"{self._settings.url} refuses the key or the model: {reason}"
                ) from None
            if status in (400, 413, 422):
                raise NoAnswerError(f"rejected: {reason}") from None
            raise UnreachableError(reason) from None
        if not getattr(reply, "choices", None):
            raise UnreachableError("the reply is not a chat completion")
        choice = reply.choices[0]
        if choice.finish_reason == "length":
            raise NoAnswerError(CUT_OFF)
        if choice.finish_reason == "content_filter" or choice.message.refusal:
            raise NoAnswerError("refused")
        return str(choice.message.content or "")


class LocalModel:
    """A transformers chat model, with or without eyes."""

    def __init__(self, settings: LLMSettings) -> None:
        import transformers

        from common.nn.hardware import best_device, best_dtype
        from common.nn.pretrained import load_pretrained, loading

        assert settings.model
        self._settings = settings
        with loading(settings.model):
            self._processor = transformers.AutoProcessor.from_pretrained(settings.model)
        self._sees = hasattr(self._processor, "image_processor")
        auto_class = (
            transformers.AutoModelForImageTextToText
            if self._sees
            else transformers.AutoModelForCausalLM
        )
        device = best_device()
        self._model = load_pretrained(auto_class, settings.model, best_dtype(device)).to(device)

    def __call__(self, prompt: str, picture: Image.Image | None) -> str:
        if picture and not self._sees:
            raise InputError(
                f"{self._settings.model} reads only text. Set llm.send_pictures=false."
            )
        parts = [{"type": "image", "image": picture}] * bool(picture) + [
            {"type": "text", "text": prompt}
        ]
        inputs = self._processor.apply_chat_template(
            [{"role": "user", "content": parts if self._sees else prompt}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        ).to(self._model.device)
        limit, temperature = self._settings.max_tokens, self._settings.temperature
        sampling = (
            {"do_sample": True, "temperature": temperature} if temperature else {"do_sample": False}
        )
        # One token past the limit tells a reply that was cut off from one that just fits.
        output = self._model.generate(**inputs, max_new_tokens=limit + 1, **sampling)
        reply = output[0, inputs["input_ids"].shape[1] :]
        if len(reply) > limit:
            raise NoAnswerError(CUT_OFF)
        return str(self._processor.decode(reply, skip_special_tokens=True))
