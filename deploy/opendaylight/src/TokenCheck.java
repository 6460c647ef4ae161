package qtrunk.opendaylight;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.common.hash.Hashing;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Set;
import javax.servlet.ServletException;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.handler.HandlerWrapper;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Admits the holders of tokens. It reads a token's file at each request, so revoking acts at once. */
final class TokenCheck extends HandlerWrapper {
    private static final Logger LOG = LoggerFactory.getLogger(TokenCheck.class);
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Path TOKENS = Path.of("tokens");
    private static final String SCHEME = "Bearer ";
    private static final Set<String> READS = Set.of("GET", "HEAD", "OPTIONS");
    private static final String REFUSAL = """
            {"ietf-restconf:errors": {"error": [
              {"error-type": "protocol", "error-tag": "access-denied", "error-message": "%s"}]}}
            """;

    @Override
    public void handle(String target, Request base, HttpServletRequest request, HttpServletResponse response)
            throws IOException, ServletException {
        if (target.equals("/healthz")) {
            base.setHandled(true);
            return;
        }
        var holder = holder(request.getHeader("Authorization"));
        if (holder == null) {
            response.setHeader("WWW-Authenticate", "Bearer realm=\"qtrunk\"");
            refuse(base, HttpServletResponse.SC_UNAUTHORIZED, "send a valid token as Authorization: Bearer TOKEN");
        } else if (READS.contains(request.getMethod())) {
            super.handle(target, base, request, response);
        } else if (holder.path("role").asText().equals("operator")) {
            // The controller sees every call as OpenDaylight's, so only this log says who made it.
            LOG.info("{}: {} {}", holder.path("name").asText(), request.getMethod(), request.getRequestURI());
            super.handle(target, base, request, response);
        } else {
            refuse(base, HttpServletResponse.SC_FORBIDDEN, "the token is read-only");
        }
    }

    private static JsonNode holder(String authorization) throws IOException {
        if (authorization == null || !authorization.regionMatches(true, 0, SCHEME, 0, SCHEME.length())) {
            return null;
        }
        var digest = Hashing.sha256().hashString(authorization.substring(SCHEME.length()).strip(), UTF_8);
        try {
            return JSON.readTree(Files.readAllBytes(TOKENS.resolve(digest.toString())));
        } catch (NoSuchFileException unknown) {
            return null;
        }
    }

    private static void refuse(Request request, int status, String message) throws IOException {
        var response = request.getResponse();
        response.setStatus(status);
        response.setContentType("application/yang-data+json");
        response.getOutputStream().write(REFUSAL.formatted(message).getBytes(UTF_8));
        request.setHandled(true);
    }
}
